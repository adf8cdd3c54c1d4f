"""What bad input and a greedy user cost the daemons and a normal client.

ports    a cluster's listening ports, and the protocol of each
rpc      just enough of Hadoop's RPC to show a token and make calls
loads    the oversized and stalled requests, and the greedy user
normal   the calls whose latency is timed
main     the run, its table and its verdict
"""
