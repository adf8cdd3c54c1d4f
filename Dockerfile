# The default target holds no JVM. For jobs that need one, build with `--target java` or `--target spark`.
ARG BUILD_BASE=docker.io/library/rust:1.95-bookworm
ARG RUN_BASE=docker.io/library/debian:bookworm-slim

# Leaves the binary in /out. The cache mounts make a later build incremental.
FROM ${BUILD_BASE} AS build
WORKDIR /src
COPY . .
# Cargo trusts modification times, which mean nothing between checkouts. So each source file takes the
# time at which the cache first saw its present content.
RUN --mount=type=cache,id=howdah-registry,target=/usr/local/cargo/registry \
    --mount=type=cache,id=howdah-target,target=/target,sharing=locked \
    find . -type f -exec sh -ec 'for file; do \
        cmp -s "$file" "/target/seen/$file" || install -D "$file" "/target/seen/$file"; \
        touch -r "/target/seen/$file" "$file"; \
      done' sh {} + \
    && cargo build --release --locked --target-dir /target --bin howdah \
    && install -D /target/release/howdah /out/howdah

# Each image adds the binary last, so that a new build of it reuses the other layers.
FROM ${RUN_BASE} AS base
# python3 is for streaming jobs, and libgssapi for Kerberos, and ca-certificates for S3.
# tini reaps orphans, and passes signals on to a script's commands.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libgssapi-krb5-2 python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp howdah \
    && for tool in hadoop hdfs mapred yarn; do ln -s howdah "/usr/local/bin/$tool"; done
ENV PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8
WORKDIR /tmp
ENTRYPOINT ["tini", "--", "howdah"]
CMD ["--help"]

FROM base AS jre
# Java's package needs a folder for manual pages, which slim images lack. Hadoop and Spark run `ps`.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
    && PATH=/usr/sbin:/sbin:$PATH apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /usr/lib/jvm/java-17-openjdk-* /opt/java
ENV JAVA_HOME=/opt/java HADOOP_HOME=/opt/hadoop

# Maven and pip stay in this stage, so that the images hold neither.
FROM jre AS installer
RUN apt-get update \
    && PATH=/usr/sbin:/sbin:$PATH apt-get install --yes --no-install-recommends maven python3-venv

# Leaves the jars where Apache's distribution has them, so that Hadoop's default class paths work.
FROM installer AS hadoop-jars
ARG HADOOP_VERSION=3.5.0
# These hold only job code, and run on the framework above. Not every Maven mirror has their 3.5.0.
ARG HADOOP_JOBS_VERSION=3.4.2
COPY image/pom.xml .
RUN --mount=type=cache,id=howdah-maven,target=/root/.m2 \
    fetch() { goal=$1; shift; mvn --batch-mode --quiet "-Dhadoop.version=$HADOOP_VERSION" \
        "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:$goal" "$@"; } \
    && jars=/opt/hadoop/share/hadoop \
    && fetch copy-dependencies -DincludeScope=runtime "-DoutputDirectory=$jars/common/lib" \
    && for job in hadoop-mapreduce-examples:mapreduce hadoop-streaming:tools/lib; do \
        name=${job%:*} folder=$jars/${job#*:}; \
        fetch copy "-Dartifact=org.apache.hadoop:$name:$HADOOP_JOBS_VERSION" "-DoutputDirectory=$folder" \
        && ln -s "$folder/$name-$HADOOP_JOBS_VERSION.jar" "/opt/hadoop/$name.jar" || exit; \
      done \
    && mkdir /opt/hadoop/bin \
    && for tool in hadoop hdfs mapred yarn; do ln -s /usr/local/bin/howdah "/opt/hadoop/bin/$tool"; done

FROM installer AS spark-files
ARG SPARK_VERSION=4.3.0
RUN python3 -m venv /venv \
    && /venv/bin/pip install --no-cache-dir --no-compile --no-deps "pyspark==$SPARK_VERSION" \
    && mv /venv/lib/python3*/site-packages/pyspark /opt/spark

FROM jre AS java
COPY --from=hadoop-jars /opt/hadoop /opt/hadoop
COPY --from=build /out/howdah /usr/local/bin/howdah
USER 10001:10001

FROM jre AS spark
COPY --from=hadoop-jars /opt/hadoop /opt/hadoop
COPY --from=spark-files /opt/spark /opt/spark
COPY image/spark-defaults.conf /opt/spark/conf/
ENV SPARK_HOME=/opt/spark PATH=/usr/local/bin:/usr/bin:/bin:/opt/spark/bin
COPY --from=build /out/howdah /usr/local/bin/howdah
USER 10001:10001

FROM base
COPY --from=build /out/howdah /usr/local/bin/howdah
# By number, so that Kubernetes can tell that it is not root. The NameNode's user is the HDFS superuser.
USER 10001:10001
