# Prometheus rules, for a scrape job named "scintra" on the console's /metrics.
groups:
  - name: scintra
    rules:
      - alert: ScintraDown
        expr: up{job="scintra"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: ScintraRefusingObjects
        expr: scintra_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} can't store objects; /readyz says why"}
      - alert: ScintraInTrouble
        # Other rules cover the excluded subjects. A single refused call is shown for under 20 minutes.
        expr: scintra_trouble{subject!~"(waiting|failed) deliveries.*|failed objects|objects in conflict|commitment from .*"} == 1
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "Trouble with {{ $labels.subject }}; `scintra status` says why"}
      - alert: ScintraDiskFilling
        expr: >-
          scintra_disk_free_bytes < 0.1 * scintra_disk_size_bytes
          or predict_linear(scintra_disk_free_bytes[2d], 7 * 86400) < scintra_disk_floor_bytes
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The disk of {{ $labels.instance }} is nearly full, or will be in a week"}
      - alert: ScintraDestinationDown
        expr: max by (destination) (scintra_destination_down) == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Deliveries wait for {{ $labels.destination }}, which accepts none"}
      - alert: ScintraBacklogOld
        expr: >-
          max by (destination) (scintra_backlog_age_seconds) > 3600
          unless max by (destination) (scintra_destination_paused) == 1
        labels: {severity: warning}
        annotations: {summary: "A delivery to {{ $labels.destination }} has waited for over an hour"}
      - alert: ScintraWorkStuck
        expr: max(scintra_work_age_seconds) > 1800
        labels: {severity: warning}
        annotations: {summary: An object has waited for a worker for over half an hour}
      - alert: ScintraNeedsAnAdministrator
        expr: max(scintra_objects{fate=~"failed|conflict"}) > 0 or max(scintra_failed_deliveries) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Something has failed, or is in conflict; see the console's problems"}
      - alert: ScintraTurningSendersAway
        expr: sum by (event) (increase(scintra_events_total{event=~"association-refused|not-stored"}[1h])) > 5
        labels: {severity: warning}
        annotations: {summary: "Many {{ $labels.event }} events; the audit trail says who and why"}
      - alert: ScintraCommitmentOverdue
        expr: max by (destination) (min_over_time(scintra_uncommitted_deliveries[6h])) > 0
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.destination }} has not committed to what it was sent"}
      - alert: ScintraAuditRepositoryBehind
        expr: max(scintra_audit_unsent_records) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: Audit records are not reaching the repository}
