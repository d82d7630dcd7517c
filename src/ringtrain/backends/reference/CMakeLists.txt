target_sources(ringtrain_compute PRIVATE
  attention.cpp convolution.cpp elementwise.cpp embedding.cpp feed_forward.cpp layer.cpp linear.cpp
  loss.cpp matrix.cpp norm.cpp optimizer.cpp pool.cpp reference_backend.cpp residual_norm.cpp rope.cpp
  rows.cpp)
