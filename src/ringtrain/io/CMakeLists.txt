target_sources(ringtrain PRIVATE
  checksum.cpp download.cpp event_file.cpp event_reader.cpp foreign_arrays.cpp hdf5.cpp
  hdf5_calls.cpp input_stream.cpp line_reader.cpp text_decoder.cpp)
# The timeline uses this too.
target_sources(ringtrain_comm PRIVATE output_file.cpp)
target_link_libraries(ringtrain PRIVATE
  HDF5::HDF5 ZLIB::ZLIB deps::xxhash nlohmann_json::nlohmann_json)
