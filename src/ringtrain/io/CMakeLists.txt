target_sources(ringtrain PRIVATE
  append_buffer.cpp archive_reader.cpp checksum.cpp delimited.cpp download.cpp encoding.cpp
  event_file.cpp event_reader.cpp file_list.cpp foreign_arrays.cpp hdf5.cpp hdf5_calls.cpp hub.cpp
  input_stream.cpp json.cpp line_reader.cpp plain_text.cpp regex.cpp safetensors.cpp text_stream.cpp
  unicode.cpp untar.cpp)
target_link_libraries(ringtrain PRIVATE
  HDF5::HDF5 ICU::i18n ICU::uc LibArchive::LibArchive ZLIB::ZLIB deps::xxhash
  nlohmann_json::nlohmann_json)
