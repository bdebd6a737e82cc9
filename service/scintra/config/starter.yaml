# Scintra's configuration. After each edit, run `scintra check --echo`.

node:
  ae_title: SCINTRA
  host: 127.0.0.1          # this machine only; 0.0.0.0 lets other machines connect
  port: 11112
  data_dir: scintra-data   # relative to this file; it will hold patient data

# The web console, with /healthz, /readyz and /metrics. `scintra user add` makes its users.
console:
  port: 8080

# Without this, nothing is ever deleted. An original is deleted only if it has another copy.
# retention: {results_days: 30, originals_days: 90}

# Only these peers are served, each from its own address. All of them may send C-ECHO.
peers:
  camera:
    ae_title: CAM1         # the AE title that it calls from
    host: 127.0.0.1        # an address, a range such as 10.0.4.0/24, or a host name
    may: [store]
  # pacs:
  #   ae_title: PACS
  #   host: pacs.example.org
  #   port: 104            # with a port, rules can send to it
  #   may: [store]
  #   keeps_copy: true     # so retention may delete the objects that this peer has sent
  results:
    folder: scintra-results

# Every rule that matches is applied. The node answers to each called_ae named here,
# so a sender chooses a rule by the AE title that it sends to.
rules:
  - name: half-count
    when: {called_ae: HALF}
    thin: {fractions: [0.5]}
    send_to: [results]

  # - name: shorter-bone-scans
  #   when:
  #     calling_ae: CAM1
  #     acquisition: [WHOLE BODY, STATIC]
  #     tags: {SeriesDescription: "*bone*"}
  #   thin: {fractions: [0.75, 0.5, 0.25], draw: nested, simulate: time}
  #   denoise: {method: auto}
  #   send_to: [results]
  #   send_original_to: [pacs]
