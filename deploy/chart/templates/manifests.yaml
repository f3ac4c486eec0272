{{- /* What `troupe manifests` prints, put together from generated/ for the chosen controllers. */}}
{{- if .Values.manifests }}
{{- $group := .Values.group }}
{{- $home := .Release.Namespace }}
{{- $watched := uniq .Values.watchNamespaces }}
{{- $certSecret := (include "troupe.webhooks" . | fromJson).certSecret | default "" }}
{{- /* By way of JSON, so that a name such as `no` or `123` stays a string. */}}
{{- $parts := .Files.Get "generated/parts.yaml" | fromYaml | toJson | replace "GROUP" $group | replace "HOME" $home | replace "CERT_SECRET" $certSecret | replace `["WATCHED"]` (toJson $watched) | fromJson }}

{{- $chosen := list }}
{{- $sharded := false }}
{{- range $name := uniq .Values.controllers }}
{{- if eq $name "fluent-bit" }}
{{- range $option := list "namespaced" "escalate" }}
{{- if index $.Values.fluentBit $option }}{{ $name = print $name "+" $option }}{{ end }}
{{- end }}
{{- end }}
{{- if and $certSecret (dig $name "serving" false $parts.controllers) }}{{ $name = print $name "+certSecret" }}{{ end }}
{{- $part := index $parts.controllers $name }}
{{- if not $part }}
{{- fail (printf "%s is not a built-in controller; for one of your own, set manifests=false and apply what `troupe manifests` prints" $name) }}
{{- end }}
{{- $chosen = append $chosen (ternary $part (omit $part "crds") $.Values.crds) }}
{{- $sharded = or $sharded $part.sharded }}
{{- end }}
{{- if $sharded }}{{ $chosen = append $chosen $parts.leases }}{{ end }}
{{- if and $sharded .Values.fence }}{{ $chosen = append $chosen $parts.fence }}{{ end }}

{{- $rules := dict "CLUSTER" .Values.extraRules }}
{{- $crds := list }}
{{- $written := list }}
{{- range $part := $chosen }}
{{- $written = concat $written ($part.policyRules | default list) }}
{{- $crds = concat $crds ($part.crds | default list) }}
{{- range $scope, $more := ternary $part.rules ($part.watchedRules | default $part.rules) (empty $watched) }}
{{- range $namespace := ternary $watched (list $scope) (eq $scope "WATCHED") }}
{{- $_ := set $rules $namespace (concat (index $rules $namespace | default list) $more | uniq) }}
{{- end }}
{{- end }}
{{- range $part.objects }}
{{- /* The fence is the last part, so every controller's kinds are known by now. */}}
{{- if eq .kind "ValidatingAdmissionPolicy" }}
{{- $_ := set .spec.matchConstraints "resourceRules" (concat .spec.matchConstraints.resourceRules $written | uniq) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $group }}
  namespace: {{ quote $home }}

{{- range $name := uniq $crds }}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $notes := dig "metadata" "annotations" dict $live }}
{{- $ours := and (eq (get $notes "meta.helm.sh/release-name") $.Release.Name) (eq (get $notes "meta.helm.sh/release-namespace") $home) }}
{{- if or (not $live) $ours }}
{{- $crd := $.Files.Get (printf "generated/crds/%s.yaml" $name) | fromYaml }}
{{- /* Deleting a CRD deletes every object of its kind. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}

{{- range $scope, $granted := $rules }}
{{- if $granted }}
{{- $kind := ternary "ClusterRole" "Role" (eq $scope "CLUSTER") }}
{{- $metadata := dict "name" (print $group "-operator") }}
{{- if ne $scope "CLUSTER" }}{{ $_ := set $metadata "namespace" $scope }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $granted | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $group }}
    namespace: {{ quote $home }}
{{- end }}
{{- end }}

{{- /* A group has one configuration of each kind, with the entries of all its webhooks. */}}
{{- $serving := list }}
{{- $entries := dict }}
{{- range $part := $chosen }}
{{- $serving = $part.serving | default $serving }}
{{- range ternary $part.configurations $part.watchedConfigurations (empty $watched) }}
{{- $_ := set $entries .kind (concat (get $entries .kind | default list) (.webhooks | default list) | uniq) }}
{{- end }}
{{- end }}
{{- range $configuration := $parts.configurations }}
{{- with get $entries .kind }}{{ $_ := set $configuration "webhooks" . }}{{ end }}
{{- /* An interim entry that takes over from an installed webhook must be trusted from its first request on. */}}
{{- $live := dict }}
{{- range (lookup .apiVersion .kind "" .metadata.name).webhooks }}{{ $_ := set $live .name .clientConfig }}{{ end }}
{{- range .webhooks }}
{{- $bundle := dig (replace (printf ".interim.%s.troupe.dev" $group) (printf ".%s.troupe.dev" $group) .name) "caBundle" "" $live }}
{{- if and $bundle (not (hasKey $live .name)) }}{{ $_ := set .clientConfig "caBundle" $bundle }}{{ end }}
{{- end }}
{{- end }}
{{- range concat $serving $parts.configurations }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
