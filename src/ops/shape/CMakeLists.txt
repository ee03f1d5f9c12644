shardwise_add_layer(shape
  assignment.cpp axes.cpp creation.cpp indexing.cpp joining.cpp masks.cpp picking.cpp reshape.cpp
  routing.cpp splice.cpp streamed_take.cpp stretching.cpp take.cpp windows.cpp)
