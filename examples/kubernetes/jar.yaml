# Counts the words that load.yaml put in /text, with Apache's own jar. The cluster needs the Java image.
apiVersion: howdah.dev/v1alpha1
kind: HadoopJob
metadata:
  name: jar
spec:
  cluster: lake
  jar:
    file: /opt/hadoop/hadoop-mapreduce-examples.jar
    args: [wordcount, /text, /java-counts]
