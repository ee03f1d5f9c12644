shardwise_add_cases(order order_cases.py SIMULATE STREAM --block 64)
shardwise_add_test(ordering SOURCES ordering_test.cpp RANKS 1 3 4 DEVICES cpu gpu)
