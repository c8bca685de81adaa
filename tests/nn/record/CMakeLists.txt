# Writes down what the C++ layers and models compute. tests/python/beside_pytorch holds it to PyTorch.

retape_add_program(record_nn main.cpp layers.cpp models.cpp record.cpp sequence_layers.cpp)
target_compile_options(record_nn PRIVATE -O0)
