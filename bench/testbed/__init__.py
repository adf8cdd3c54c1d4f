"""Real clusters and Apache's stock client, for the benchmarks and the end-to-end suites.

host        the cache folder, Debian packages, commands, ports and a private network
network     machines in network namespaces, and cuts between them
processes   process trees: their CPU time, and ending them
hadoop      Apache Hadoop from its Maven artifacts, and its stock client
cluster     what the two systems have in common
apache      Apache's daemons (their settings are in apache_site)
apache_ha   Apache's HDFS with automatic failover, on such machines
howdah      `howdah up`
spread      Howdah's HDFS on such machines
wordcount   the text, its expected counts, and the jobs that count it
suite       running cases and counting results
"""
