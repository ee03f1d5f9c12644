shardwise_add_layer(stream
  file_reader.cpp fold.cpp job.cpp pass.cpp plan.cpp progress.cpp reduce.cpp source.cpp streamed.cpp tiles.cpp
  views.cpp)
set_target_properties(shardwise_stream PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 6)
