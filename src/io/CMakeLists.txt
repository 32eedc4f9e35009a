tributary_sources(
  HOST
  columns.cpp
  data_file.cpp format.cpp
  formats.cpp
  input_file.cpp
  labels.cpp
  libsvm.cpp
  lists.cpp
  matrix_market.cpp
  npy.cpp
  output_file.cpp
  reader.cpp
  records.cpp
  table.cpp
  table_layout.cpp
  text.cpp
  word_vectors.cpp)
