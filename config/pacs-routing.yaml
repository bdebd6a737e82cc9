# On the PACS, enter Scintra three times: one address and port, three AE titles.
# Sending a study to one of them returns it, reduced, as a separate study.

node:
  host: 0.0.0.0
  data_dir: /var/lib/scintra

peers:
  pacs: {ae_title: PACS, host: 192.0.2.10, port: 104, may: [store]}
  # This PACS connects from any machine of its cluster.
  pacs-cluster: {ae_title: PACS, host: 192.0.2.0/28, may: [store]}

rules:
  - name: three-quarters
    when: {called_ae: SIM75}
    thin: {fractions: [75%]}
    send_to: [pacs]
    pass_others: false  # the PACS has the screenshots and reports already

  - name: half
    when: {called_ae: SIM50}
    thin: {fractions: [50%]}
    send_to: [pacs]
    pass_others: false

  - name: half-a-million
    when: {called_ae: SIM500K}
    thin: {target_counts: [500k]}
    send_to: [pacs]
    pass_others: false
