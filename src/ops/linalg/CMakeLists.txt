shardwise_add_layer(linalg contraction.cpp local_product.cpp matmul.cpp reproducible.cpp gram.cpp)
shardwise_add_layer(factors
  einsum.cpp krylov.cpp large_square.cpp least_squares.cpp local_factors.cpp matrices.cpp
  rectangular.cpp square.cpp streamed_linalg.cpp tall_qr.cpp vectors.cpp)
