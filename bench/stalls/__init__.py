"""`bench/failover`: how long a stock Java client stalls when a daemon fails.

main        options, and one system's run
faults      each fault, and the trial that times it
subjects    what a trial needs from Howdah and from Apache Hadoop
driver      the orders that the client in `java` takes
table       the goals, and from trials to Markdown
"""
