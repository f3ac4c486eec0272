# Any of: secret-sync, service-account, service-account-injector, fluent-bit, request-header, scaled-object, scaled-job.
controllers: [secret-sync]
# The operator's name. Each release in a cluster needs its own.
group: troupe
replicas: 3
# Empty means all. With a list, rights over namespaced kinds are granted in those namespaces alone.
watchNamespaces: []
# Only the group's first replica decides. Null means Troupe's default.
shards: null
leaseDuration: 10s
fence: true
logLevel: info
# True leaves the Pods' user and group to the cluster. Null means true where OpenShift's API is found.
openshift: null

image:
  repository: kube-troupe
  # Empty means the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The controllers' CRDs. One that something else has installed is left alone in any case, but only Helm itself can
# see that: set this to false with `helm template` if the originals are installed. CRDs are never deleted.
crds: true
# False leaves out all that `troupe manifests` prints, for you to apply. `controllers` may then name modules in your image.
manifests: true
# Further rules for the ClusterRole, such as reading a ScaledObject's custom target.
extraRules: []

# These two change the RBAC, so set them here and not in extraArgs.
fluentBit:
  namespaced: false
  escalate: false

webhooks:
  # Set this if modules of your own have webhooks or a resource with `versions`. A built-in webhook implies it.
  enabled: false
  # A Secret with tls.crt, tls.key and ca.crt for <group>-webhooks.<namespace>.svc, such as cert-manager's.
  # Empty has the replicas make and rotate their own.
  certSecret: ''
  # The first Pod that serves webhooks is ready before its caches are warm, so a rollout waits this long for it.
  minReadySeconds: 30
  # The Pods' port. A private GKE cluster's firewall lets the control plane reach 10250.
  port: 9443
  # Further TCP ports of the Pods to open. The webhooks' NetworkPolicy closes those that your own code listens on.
  extraPorts: []

nats:
  # False runs without NATS: no status messages, and failover waits for Leases to run out.
  enabled: true
  # An existing NATS: its URL, or the name of a Secret whose key `url` holds it with a password.
  # With neither, the chart runs a server.
  url: ''
  urlSecret: ''
  # A Secret with files for an existing NATS, and which of its keys holds what.
  files: { secret: '', creds: '', ca: '', cert: '', key: '' }
  bundled:
    image: nats:2.11-alpine
    # A Secret whose key `password` holds letters and digits. Empty generates one; `helm template` cannot keep that.
    passwordSecret: ''
    # NetworkPolicy peers that may connect, besides the replicas.
    clients: []
    # A PersistentVolumeClaim for the history. Empty keeps it until the server's Pod is replaced.
    historyClaim: ''
    # Reading the history takes memory: keep the limit at twice --history-size, which is 256Mi by default.
    resources:
      requests: { cpu: 20m, memory: 64Mi }
      limits: { memory: 512Mi }

# Both need the Prometheus Operator.
monitoring:
  podMonitor: false
  alerts: false
  labels: {}

# There is no CPU limit, because a throttled replica renews its Lease late.
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 1Gi }

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
