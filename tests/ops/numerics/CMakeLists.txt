shardwise_add_cases(numerics numerics_cases.py SIMULATE STREAM --block 200)
