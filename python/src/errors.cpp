#include "errors.h"

#include "retape/core/error.h"
#include "retape/core/transport.h"
#include "retape/ops/linalg.h"

namespace retape::python {
namespace {

const char* class_name(const Error& error) {
  if (dynamic_cast<const ShapeError*>(&error)) return "ShapeError";
  if (dynamic_cast<const DTypeError*>(&error)) return "DTypeError";
  if (dynamic_cast<const IndexError*>(&error)) return "IndexError";
  if (dynamic_cast<const ValueError*>(&error)) return "ValueError";
  if (dynamic_cast<const DeviceError*>(&error)) return "DeviceError";
  if (dynamic_cast<const AutogradError*>(&error)) return "AutogradError";
  if (dynamic_cast<const IoError*>(&error)) return "IoError";
  if (dynamic_cast<const OutOfMemory*>(&error)) return "OutOfMemoryError";
  if (dynamic_cast<const LinAlgError*>(&error)) return "LinAlgError";
  if (dynamic_cast<const DistributedError*>(&error)) return "DistributedError";
  return "Error";
}

void set_retape_error(const Error& error) {
  const nb::object module = nb::steal(PyImport_ImportModule("retape.errors"));
  if (!module.is_valid()) return;
  const nb::object type = nb::steal(PyObject_GetAttrString(module.ptr(), class_name(error)));
  if (type.is_valid()) PyErr_Format(type.ptr(), "%s", error.what());
}

}  // namespace

void raise(PyObject* type, const std::string& message) {
  PyErr_Format(type, "%s", message.c_str());
  throw nb::python_error();
}

void set_python_error() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_retape_error(error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "an unknown C++ exception");
  }
}

}  // namespace retape::python
