# Is half the activity enough for myocardial perfusion? Send or fetch past studies.
# The station gets the projections at half counts, with the CT, ready to reconstruct.

node:
  host: 0.0.0.0
  data_dir: /var/lib/scintra

peers:
  pacs: {ae_title: PACS, host: 192.0.2.10, port: 104, may: [store]}
  station: {ae_title: CARDIAC_WS, host: 192.0.2.31, port: 104}
  audit-files: {folder: /var/lib/scintra/mpi-audit}

rules:
  - name: half-count-mpi
    when:
      called_ae: MPI_AUDIT
      any:
        - acquisition: [TOMO, GATED TOMO]
        - tags: {Modality: CT}              # for attenuation correction
      not:
        tags: {PatientAge: {range: [~, 17]}}  # adults, and those whose age is not recorded
    thin:
      # Two halves that share no count, and so show how much a result varies by chance.
      fractions: [0.5, 0.5]
      draw: split
    label: AUDIT
    send_to: [station, audit-files]
