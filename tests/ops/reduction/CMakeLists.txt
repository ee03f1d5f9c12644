shardwise_add_cases(reduction reduction_cases.py SIMULATE STREAM --block 500)
shardwise_add_cases(reproducible reproducible_cases.py SIMULATE STREAM --block 500)
