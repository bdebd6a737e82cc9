# The config of the trial in compose.yaml.
node:
  host: 0.0.0.0
  data_dir: /var/lib/scintra

console:
  host: 0.0.0.0
  proxy: 172.30.11.2       # Caddy, which brings TLS

peers:
  pacs: {ae_title: ORTHANC, host: orthanc, port: 4242, may: [store], keeps_copy: true}
  # What is sent to the published port comes from the network's gateway.
  this-machine: {ae_title: "*", host: 172.30.11.1, may: [store]}

rules:
  - name: half-count
    when: {called_ae: HALF}
    thin: {fractions: [0.5]}
    denoise: {method: auto}
    send_to: [pacs]
    send_original_to: [pacs]
