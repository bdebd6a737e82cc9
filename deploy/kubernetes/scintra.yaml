node:
  host: 0.0.0.0
  data_dir: /var/lib/scintra/data   # only scratch space, since the store is elsewhere
  workers: 2
  catalog_url: postgresql://scintra@postgres.example.org/scintra?sslmode=verify-full&sslrootcert=system
  objects_url: s3://scintra/objects
  s3_endpoint: https://s3.example.org

console:
  host: 0.0.0.0
  proxy: 10.244.0.0/16              # where the ingress controller's pods are

peers:
  pacs: {ae_title: PACS, host: pacs.example.org, port: 104, may: [store], keeps_copy: true}

rules:
  - name: half-count
    when: {called_ae: HALF}
    thin: {fractions: [0.5]}
    send_to: [pacs]
