#include "retape/io/dlpack.h"

#include "support/check.h"
#include "support/values.h"

// Another library's view of the structs, written from DLPack's specification and not from retape's.

struct DLTensor {
  void* data;
  struct {
    int32_t type, id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

struct DLManagedTensor {
  DLTensor dl_tensor;
  void* manager_ctx;
  void (*deleter)(DLManagedTensor*);
};

struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor dl_tensor;
};

namespace retape {
namespace {

using namespace testing;

/// Offers the floats 0 to 7 as a (2, 3) array, and counts the calls of its deleter.
struct Producer {
  float data[8] = {0, 1, 2, 3, 4, 5, 6, 7};
  int64_t shape[2] = {2, 3};
  int64_t strides[2] = {3, 1};
  int deletions = 0;
  DLManagedTensorVersioned managed = {
      .major = 1,
      .minor = 0,
      .manager_ctx = this,
      .deleter = [](auto* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; },
      .flags = 0,
      .dl_tensor = {data, {1, 0}, 2, {2, 32, 1}, shape, strides, 0}};
  DLTensor& array = managed.dl_tensor;
};

TEST_CASE("an export describes a strided view and outlives the tensor") {
  Tensor view = arange(12.0).view({3, 4}).slice(1, 1, 4, 2).t();
  DLManagedTensorVersioned* managed = to_dlpack(view);
  const DLTensor& array = managed->dl_tensor;
  CHECK(array.data == view.data_ptr());
  view.unsqueeze_(0);
  view = Tensor();

  CHECK(managed->major == 1);
  CHECK(managed->flags == 0);
  CHECK(array.device.type == 1);
  REQUIRE(array.ndim == 2);
  CHECK(Shape{array.shape[0], array.shape[1]} == Shape{2, 3});
  CHECK(Shape{array.strides[0], array.strides[1]} == Shape{2, 4});
  CHECK(static_cast<float*>(array.data)[array.strides[0] + 2 * array.strides[1]] == 11);
  managed->deleter(managed);
}

TEST_CASE("every dtype has DLPack's code and comes back on the same memory") {
  constexpr int codes[dtype_count] = {6, 1, 0, 0, 0, 0, 2, 4, 2, 2, 5, 5};
  constexpr int bits[dtype_count] = {8, 8, 8, 16, 32, 64, 16, 16, 32, 64, 64, 128};
  for (int i = 0; i < dtype_count; ++i) {
    const Tensor x = arange(6).view({2, 3}).to(static_cast<DType>(i)).t();
    DLManagedTensorVersioned* managed = to_dlpack(x);
    CHECK(managed->dl_tensor.dtype.code == codes[i]);
    CHECK(managed->dl_tensor.dtype.bits == bits[i]);
    CHECK(managed->dl_tensor.dtype.lanes == 1);
    DLManagedTensor* legacy = to_legacy_dlpack(x);
    CHECK(legacy->dl_tensor.dtype.code == codes[i]);
    for (const Tensor& back : {from_dlpack(managed), from_dlpack(legacy)}) {
      CHECK_SAME(back, x);
      CHECK(back.data_ptr() == x.data_ptr());
      CHECK(back.stride() == x.stride());
    }
  }
}

TEST_CASE("0-d, empty, expanded and recorded tensors are exported") {
  CHECK_SAME(from_dlpack(to_dlpack(tensor(2.5))), tensor(2.5));
  DLManagedTensorVersioned* nothing = to_dlpack(zeros({0, 3}));
  CHECK(nothing->dl_tensor.data == nullptr);
  CHECK(from_dlpack(nothing).shape() == Shape{0, 3});
  CHECK(from_dlpack(to_dlpack(ones(2).expand({3, 2}))).stride() == Strides{0, 1});
  CHECK_FALSE(from_dlpack(to_dlpack(leaf({1, 2}) * 2)).requires_grad());
  CHECK_ERROR(ValueError, "undefined", to_dlpack(Tensor()));
}

TEST_CASE("read-only elements stay so, unless they are copied") {
  const float numbers[2] = {1, 2};
  const Tensor x = from_blob(numbers, {2});
  DLManagedTensorVersioned* shared = to_dlpack(x);
  CHECK(shared->flags == 1);
  CHECK_ERROR(ValueError, "read-only", from_dlpack(shared).zero_());
  CHECK_ERROR(ValueError, "read-only", to_legacy_dlpack(x));

  DLManagedTensorVersioned* copy = to_dlpack(x, {.copy = true});
  CHECK(copy->flags == 2);
  CHECK(values(from_dlpack(copy).mul_(2)) == Values{2, 4});
  CHECK(values(from_dlpack(to_legacy_dlpack(x, {.copy = true})).mul_(3)) == Values{3, 6});
  CHECK(values(x) == Values{1, 2});
}

TEST_CASE("an import shares memory, and deletes once when its last view goes") {
  Producer producer;
  producer.array.byte_offset = 2 * sizeof(float);
  producer.array.strides = nullptr;
  Tensor row = from_dlpack(&producer.managed).select(0, 1);
  CHECK(values(row) == Values{5, 6, 7});
  row.zero_();
  CHECK(producer.data[7] == 0);
  CHECK(producer.deletions == 0);
  row = Tensor();
  CHECK(producer.deletions == 1);
}

TEST_CASE("an import needs no deleter, and ignores strides that are never taken") {
  Producer producer;
  producer.managed.deleter = nullptr;
  producer.shape[0] = 1;
  producer.strides[0] = -3;
  CHECK(values(from_dlpack(&producer.managed)) == Values{0, 1, 2});
}

TEST_CASE("a refused import says why and deletes once") {
  Producer producer;
  DLManagedTensorVersioned* managed = &producer.managed;
  SUBCASE("version") {
    managed->major = 2;
    CHECK_ERROR(ValueError, "got version 2", from_dlpack(managed));
  }
  SUBCASE("negative stride") {
    producer.strides[1] = -1;
    CHECK_ERROR(ValueError, "negative stride", from_dlpack(managed));
  }
  SUBCASE("misaligned") {
    producer.array.byte_offset = 1;
    CHECK_ERROR(ValueError, "not aligned", from_dlpack(managed));
  }
  SUBCASE("uint32") {
    producer.array.dtype.code = 1;
    CHECK_ERROR(DTypeError, "type code 1, 32 bits", from_dlpack(managed));
  }
  SUBCASE("lanes") {
    producer.array.dtype.lanes = 4;
    CHECK_ERROR(DTypeError, "4 lanes", from_dlpack(managed));
  }
  SUBCASE("device") {
    producer.array.device.type = 8;
    CHECK_ERROR(DeviceError, "type 8", from_dlpack(managed));
  }
  SUBCASE("rank") {
    producer.array.ndim = -1;
    CHECK_ERROR(ShapeError, "got -1", from_dlpack(managed));
  }
  SUBCASE("negative size") {
    producer.shape[0] = -2;
    CHECK_ERROR(ShapeError, "from_dlpack", from_dlpack(managed));
  }
  SUBCASE("overflow") {
    producer.strides[1] = INT64_MAX;
    CHECK_THROWS_AS(from_dlpack(managed), ShapeError);
  }
  SUBCASE("null shape") {
    producer.array.shape = nullptr;
    CHECK_ERROR(ValueError, "shape is null", from_dlpack(managed));
  }
  SUBCASE("null data") {
    producer.array.data = nullptr;
    CHECK_ERROR(ValueError, "data is null", from_dlpack(managed));
  }
  CHECK(producer.deletions == 1);
}

TEST_CASE("releasing an export lets go of the elements") {
  int releases = 0;
  float number = 0;
  const auto count = [](void* counter) { ++*static_cast<int*>(counter); };
  auto* managed = to_dlpack(from_blob(&number, {1}, {.deleter = count, .context = &releases}));
  CHECK(releases == 0);
  release_dlpack(managed);
  CHECK(releases == 1);

  managed = nullptr;
  release_dlpack(managed);
  CHECK_ERROR(ValueError, "null", from_dlpack(managed));
}

}  // namespace
}  // namespace retape
