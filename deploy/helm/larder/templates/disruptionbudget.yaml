apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "larder.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "larder.labels" . | nindent 6 }}
