#include "python_types.h"

namespace retape::python {

PythonTypes python_types;

void import_python_types() {
  const nb::module_ module = nb::module_::import_("retape._types");
  const auto keep = [&](const char* name) { return nb::getattr(module, name).release(); };
  python_types.names = keep("__dict__");
  python_types.size = keep("Size");
  python_types.device = keep("device");
  python_types.cpu = keep("CPU");
  const nb::handle dtypes = keep("DTYPES");
  for (int i = 0; i < dtype_count; ++i) python_types.dtypes[i] = PyTuple_GetItem(dtypes.ptr(), i);
  python_types.memory_formats[0] = keep("contiguous_format");
  python_types.memory_formats[1] = keep("channels_last");
  python_types.memory_formats[2] = keep("preserve_format");
}

}  // namespace retape::python
