# The image that you built from deploy/Dockerfile, with its tag. Required.
image: ""
imagePullSecrets: []

# s3://bucket/prefix?region=R. Required.
storageURL: ""

# A Secret whose keys become variables. Required. It must hold
# LARDER_DATABASE_URL, LARDER_SECRET_KEY and LARDER_ADMIN_TOKEN, and may hold
# LARDER_REDIS_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
existingSecret: ""

# Any other setting, such as LARDER_DELIVERY: redirect.
env: {}

replicas: 3
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 1Gi}

serviceAccount:
  # For a cloud role that reaches the bucket.
  annotations: {}

service:
  type: ClusterIP
  port: 8080

ingress:
  # A host turns the Ingress on. Lift its limit on request bodies in the annotations.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
