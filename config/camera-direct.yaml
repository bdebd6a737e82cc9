# A camera sends only to Scintra. The PACS gets each original, as it always did, and the
# physicists' station gets each bone scan at three shorter durations.

node:
  host: 0.0.0.0
  data_dir: /var/lib/scintra

peers:
  camera: {ae_title: NM_CAMERA1, host: 192.0.2.21, may: [store]}
  pacs: {ae_title: PACS, host: 192.0.2.10, port: 104}
  station: {ae_title: PHYSICS, host: 192.0.2.30, port: 11112}

rules:
  # No `when`, so it matches everything. It works even if the rule below fails.
  - name: archive
    send_original_to: [pacs]

  - name: bone-ladder
    when:
      acquisition: [WHOLE BODY, STATIC]
      any:
        - tags: {StudyDescription: "*bone*"}
        - tags: {RadiopharmaceuticalInformationSequence.Radiopharmaceutical: [MDP, HDP, DPD]}
    thin:
      fractions: [0.75, 0.5, 0.25]
      draw: nested      # each is a part of the one before, as if the camera had stopped early
      simulate: time    # the durations are reduced, and the dose is unchanged
    send_to: [station]
