{{- $secret := required "existingSecret must name a Secret; see values.yaml" .Values.existingSecret }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "larder.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "larder.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "larder.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "larder.name" . }}
      automountServiceAccountToken: false
      # A Service named larder would add variables that begin with LARDER_.
      enableServiceLinks: false
      # 5 s to leave the Service, 30 s for transfers, and 30 s to hand over counts.
      terminationGracePeriodSeconds: 75
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "larder.labels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: larder
          image: {{ required "image must name the image built from deploy/Dockerfile" .Values.image | quote }}
          ports: [{name: http, containerPort: 8080}]
          envFrom: [{secretRef: {name: {{ $secret | quote }}}}]
          env:
            - {name: LARDER_STORAGE_URL, value: {{ required "storageURL must be s3://bucket/prefix?region=R" .Values.storageURL | quote }}}
            {{- /* Without these a pod would make its own, and lose them. Named here, a missing one stops it. */}}
            {{- range list "LARDER_DATABASE_URL" "LARDER_SECRET_KEY" "LARDER_ADMIN_TOKEN" }}
            - {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ $secret | quote }}, key: {{ . }}}}}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - {name: {{ $name | quote }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
            {{- end }}
          # The first node of a new version may migrate the schema before it answers.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 3}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]
