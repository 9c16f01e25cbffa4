# Example rules for Prometheus, over the metrics of contrace --metrics.
#
# A counter may be above 0 at its first scrape, and increase() does not see that. So each of the
# first three also fires for a series that is new.
groups:
  - name: contrace
    rules:
      - alert: ContraceViolation
        expr: >
          increase(contrace_violations_total[10m]) > 0
          or (contrace_violations_total > 0 unless contrace_violations_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.watch }} on {{ $labels.host }} broke a contract"
      - alert: ContraceFlag
        expr: >
          increase(contrace_flags_total[10m]) > 0
          or (contrace_flags_total > 0 unless contrace_flags_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rule }} flagged {{ $labels.watch }} on {{ $labels.host }}"
      - alert: ContraceLosing
        expr: >
          increase(contrace_lost_total[10m]) > 0
          or (contrace_lost_total > 0 unless contrace_lost_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "contrace misses some of {{ $labels.watch }} on {{ $labels.host }}: {{ $labels.cause }}"
      - alert: ContraceStale
        expr: time() - contrace_updated_timestamp_seconds > 300 and contrace_running == 1
        labels: {severity: warning}
        annotations:
          summary: "contrace has died or stalled, on {{ $labels.watch }} on {{ $labels.host }}"
      - alert: ContraceStopped
        expr: contrace_running == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "contrace no longer watches {{ $labels.watch }} on {{ $labels.host }}"
