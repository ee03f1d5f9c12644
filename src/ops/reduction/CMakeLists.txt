shardwise_add_layer(reduction
  differentiable.cpp extremes.cpp merging.cpp moments.cpp norm.cpp partials.cpp reduction.cpp reduction_plan.cpp softmax.cpp
  sums.cpp variance.cpp)
