#pragma once

#include "errors.h"
#include "retape/core/dtype.h"

namespace retape::python {

/// The classes and constants of retape/_types.py. They are kept until the process ends.
struct PythonTypes {
  nb::handle names;  ///< the module's dict
  nb::handle size;
  nb::handle device;
  nb::handle cpu;
  nb::handle dtypes[dtype_count];  ///< in the order of DType
  nb::handle memory_formats[3];    ///< in the order of MemoryFormat
};

extern PythonTypes python_types;

void import_python_types();

}  // namespace retape::python
