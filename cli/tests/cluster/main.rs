//! Tests of the real binary against real clusters on loopback. They share one test binary, which
//! keeps linking short; `harness` starts the clusters.

// Tells clippy that the helpers are test code too.
#![cfg(test)]

mod harness;

mod admin;
mod backup;
mod containers;
mod dfs;
mod dfs_commands;
mod distcp;
mod examples;
mod hadoop_masters;
mod hdfs_client;
mod mapreduce;
mod namenode;
mod open_files;
mod repair;
mod security;
mod steps;
mod streaming;
mod up;
mod volumes;
mod voters;
mod webhdfs;
mod yarn;
mod yarn_cli;
