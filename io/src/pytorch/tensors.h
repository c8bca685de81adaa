#pragma once

#include <bit>
#include <map>
#include <optional>
#include <string>

#include "pytorch/pickle.h"
#include "retape/core/tensor.h"
#include "zip/reader.h"

namespace retape::detail::pytorch {

inline constexpr std::string_view rebuild_tensor = "torch._utils._rebuild_tensor_v2";

/// Such as "torch.FloatStorage".
std::string storage_type(DType dtype);
std::optional<DType> dtype_of_storage(std::string_view type);

/// Makes tensors of a pickle's calls to `rebuild_tensor`, over the storages in the archive.
class TensorReader {
 public:
  /// `folder` starts the name of every file in the archive.
  TensorReader(ZipReader& archive, std::string folder);

  Tensor read(const pickle::Object& arguments, const std::string& name);

 private:
  Tensor storage(const pickle::Object& reference, const std::string& name);
  Tensor resolved(const Tensor& storage, const pickle::Object& flags, const std::string& name);
  int64_t count(const pickle::Object& object, const std::string& name) const;
  Shape counts(const pickle::Object& tuple, const std::string& name) const;
  void check(bool holds, const std::string& name, const char* fault) const;

  ZipReader& archive_;
  std::string folder_;
  std::endian order_ = std::endian::little;
  std::map<std::string, Tensor> storages_;
  std::map<std::pair<const Storage*, int>, Tensor> resolved_;
};

}  // namespace retape::detail::pytorch
