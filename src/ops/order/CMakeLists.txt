shardwise_add_layer(order
  histogram.cpp quantile.cpp cuts.cpp rows.cpp selection.cpp small_windows.cpp sort.cpp
  split_sort.cpp streamed_selection.cpp unique.cpp)
