apiVersion: v1
kind: ServiceAccount
metadata:
  name: howdah-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
---
# The operator serves every namespace. The fixed name makes Helm refuse a second installation.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: howdah-operator
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [howdah.dev]
    resources: [hadoopclusters]
    verbs: [get, list, watch]
  # A scheduled job creates one for each run, and deletes the oldest.
  - apiGroups: [howdah.dev]
    resources: [hadoopjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [howdah.dev]
    resources: [namenodepairs, datanodepools]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [howdah.dev]
    resources: [hadoopclusters/status, namenodepairs/status, datanodepools/status, hadoopjobs/status]
    verbs: [patch]
  # Those for clients outside Kubernetes are deleted once they are not wanted.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch, delete]
  # Keys and tokens, each by its name. The admission policy below keeps it from writing any other.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, patch, delete]
  # A StatefulSet is deleted, without its pods, to give it a larger claim template.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, create, patch]
  # A pod is annotated with the time at which its drain began, and at which its keys changed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  # A claim is deleted once it has been drained, or its volume is lost.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: howdah-operator
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: howdah-operator}
subjects:
  - {kind: ServiceAccount, name: howdah-operator, namespace: {{ .Release.Namespace | quote }}}
---
# RBAC cannot tell one Secret from another without knowing its name. A Secret's type never changes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: howdah-operator
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:howdah-operator'
  validations:
    - expression: "(oldObject == null ? object : oldObject).type.startsWith('howdah.dev/')"
      message: the operator may write only Secrets whose type starts with howdah.dev/
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: howdah-operator
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
spec:
  policyName: howdah-operator
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: howdah-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [howdah-operator]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: howdah-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: howdah-operator}
subjects:
  - {kind: ServiceAccount, name: howdah-operator, namespace: {{ .Release.Namespace | quote }}}
