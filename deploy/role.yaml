# All that ao needs in a namespace. docs/hosts.md says how to bind it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ao
rules:
  # `kubectl exec` reads the pod first.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, list, delete]
