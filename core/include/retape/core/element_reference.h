#pragma once

#if defined(__CUDACC__)
#define RETAPE_HOST_DEVICE __host__ __device__
#else
#define RETAPE_HOST_DEVICE
#endif

namespace retape::detail {

/// Stands for a `bool&` to a byte that may hold any value, of which all but zero are true. Kept in
/// a variable, it has the value that the element had then, and cannot be assigned to.
class BoolReference {
 public:
  RETAPE_HOST_DEVICE explicit BoolReference(bool* element)
      : element_(element), value_(*reinterpret_cast<const unsigned char*>(element) != 0) {}
  BoolReference(const BoolReference&) = default;

  RETAPE_HOST_DEVICE operator bool() const { return value_; }

  // NOLINTBEGIN(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)
  RETAPE_HOST_DEVICE bool operator=(bool value) && { return *element_ = value; }
  RETAPE_HOST_DEVICE bool operator=(const BoolReference& other) && { return *element_ = other; }
  // NOLINTEND(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)
  RETAPE_HOST_DEVICE bool operator&=(bool value) && { return *element_ = value_ && value; }
  RETAPE_HOST_DEVICE bool operator|=(bool value) && { return *element_ = value_ || value; }
  RETAPE_HOST_DEVICE bool operator^=(bool value) && { return *element_ = value_ != value; }

 private:
  bool* element_;
  bool value_;
};

/// What an accessor gives for an element.
template <class T>
RETAPE_HOST_DEVICE T& reference_to(T* element) {
  return *element;
}
RETAPE_HOST_DEVICE inline BoolReference reference_to(bool* element) {
  return BoolReference(element);
}
RETAPE_HOST_DEVICE inline bool reference_to(const bool* element) {
  return *reinterpret_cast<const unsigned char*>(element) != 0;
}

}  // namespace retape::detail
