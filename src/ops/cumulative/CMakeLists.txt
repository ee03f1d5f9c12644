shardwise_add_layer(cumulative cumulative.cpp streamed_scan.cpp)
