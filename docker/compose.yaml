# A trial on one machine: Scintra, Orthanc as its PACS, and Caddy for the console's TLS.
# Every port is published on loopback only. docs/deployment.md has the steps.
name: scintra-trial

services:
  scintra:
    build: {context: .., dockerfile: docker/Dockerfile}
    image: scintra
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 20s
    ports: ["127.0.0.1:11112:11112"]
    volumes:
      - ./trial.yaml:/etc/scintra/scintra.yaml:ro
      - scintra:/var/lib/scintra

  orthanc:
    image: orthancteam/orthanc
    restart: unless-stopped
    environment:
      ORTHANC__REGISTERED_USERS: '{"trial": "${ORTHANC_PASSWORD:?choose a password for Orthanc}"}'
      ORTHANC__DICOM_MODALITIES: '{"half-count": ["HALF", "scintra", 11112]}'
    ports: ["127.0.0.1:8042:8042"]
    volumes: ["orthanc:/var/lib/orthanc/db"]

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: caddy reverse-proxy --from localhost:8443 --to scintra:8080
    ports: ["127.0.0.1:8443:8443"]
    volumes: ["caddy:/data"]
    networks:
      default: {ipv4_address: 172.30.11.2}

networks:
  default:
    ipam:
      config: [{subnet: 172.30.11.0/24, gateway: 172.30.11.1, ip_range: 172.30.11.128/25}]

volumes: {scintra: {}, orthanc: {}, caddy: {}}
