# Writes down what the C++ layers and models compute. tests/python/beside_pytorch holds it to PyTorch.

retape_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
retape_add_program(record_nn ${sources})
retape_list_functions(record_nn record_functions.inc "record_[a-z0-9_]+" ${sources})
target_compile_options(record_nn PRIVATE -O0)
