# A claim for a cluster's `backup` and `restore`. Give it a class whose volumes outlive a node and a zone.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
