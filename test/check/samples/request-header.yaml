apiVersion: v1
kind: ConfigMap
metadata: { name: front-proxy, namespace: shop }
data:
  requestheader-username-headers: '["X-Remote-User"]'
  requestheader-group-headers: '["X-Remote-Group"]'
  requestheader-extra-headers-prefix: '["X-Remote-Extra-"]'
  requestheader-allowed-names: '["front-proxy-client"]'
