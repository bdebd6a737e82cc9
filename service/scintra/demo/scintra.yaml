# The config that `scintra demo` ran with.
node:
  port: 0                  # any free port
  data_dir: node

peers:
  camera: {ae_title: CAMERA, host: 127.0.0.1, may: [store]}
  pacs: {ae_title: PACS, host: 127.0.0.1, port: PORT}

rules:
  - name: ladder
    when: {called_ae: LADDER}
    thin: {fractions: [0.25]}
    denoise: {method: auto}
    send_to: [pacs]
