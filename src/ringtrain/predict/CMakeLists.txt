target_sources(ringtrain PRIVATE decoding.cpp images.cpp lines.cpp output.cpp text.cpp)
