# Counts the words that load.yaml put in /text, with Spark. The cluster needs the Spark image.
apiVersion: howdah.dev/v1alpha1
kind: HadoopJob
metadata:
  name: spark
spec:
  cluster: lake
  spark:
    file: count.py
    args: [/text, /spark-counts]
    files:
      count.py: |
        import sys

        from pyspark import SparkContext

        source, target = sys.argv[1:]
        with SparkContext() as spark:
            words = spark.textFile(source).flatMap(str.split)
            counts = words.map(lambda word: (word, 1)).reduceByKey(int.__add__)
            counts.map(lambda pair: "%s\t%d" % pair).saveAsTextFile(target)
  settings:
    spark.executor.instances: "1"
    spark.executor.memory: 512m
    spark.driver.memory: 512m
