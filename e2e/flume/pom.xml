<?xml version="1.0" encoding="UTF-8"?>
<!-- A Flume agent with its HDFS sink. Hadoop's client comes from the testbed. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.howdah</groupId>
  <artifactId>flume</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <flume.version>1.11.0</flume.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.flume</groupId>
      <artifactId>flume-ng-node</artifactId>
      <version>${flume.version}</version>
      <exclusions>
        <!-- The other sinks and channels, and a second logger beside Hadoop's. -->
        <exclusion><groupId>org.apache.flume.flume-ng-sinks</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.flume.flume-ng-channels</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.logging.log4j</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.flume.flume-ng-sinks</groupId>
      <artifactId>flume-hdfs-sink</artifactId>
      <version>${flume.version}</version>
      <exclusions>
        <exclusion><groupId>org.apache.logging.log4j</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
