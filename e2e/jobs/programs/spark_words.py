"""Counts words with Spark: spark_words.py INPUT OUTPUT."""

import sys
from operator import add

from pyspark import SparkContext

with SparkContext() as spark:
    words = spark.textFile(sys.argv[1]).flatMap(str.split)
    counts = words.map(lambda word: (word, 1)).reduceByKey(add, 2)
    counts.map(lambda entry: f"{entry[0]}\t{entry[1]}").saveAsTextFile(sys.argv[2])
