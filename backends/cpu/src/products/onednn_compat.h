#pragma once

#include <oneapi/dnnl/dnnl.hpp>

// All that differs between oneDNN 2 and 3: the first builds a primitive's description in two steps.

namespace retape::cpu_backend::onednn {

template <class Kind, class... Args>
typename Kind::primitive_desc describe(const dnnl::engine& engine,
                                       const dnnl::primitive_attr& attributes,
                                       const Args&... args) {
#if DNNL_VERSION_MAJOR >= 3
  return typename Kind::primitive_desc(engine, args..., attributes);
#else
  return typename Kind::primitive_desc(typename Kind::desc(args...), attributes, engine);
#endif
}

template <class Kind, class Forward, class... Args>
typename Kind::primitive_desc describe_backward(const dnnl::engine& engine,
                                                const dnnl::primitive_attr& attributes,
                                                const Forward& forward, const Args&... args) {
#if DNNL_VERSION_MAJOR >= 3
  return typename Kind::primitive_desc(engine, args..., forward, attributes);
#else
  return typename Kind::primitive_desc(typename Kind::desc(args...), attributes, engine, forward);
#endif
}

}  // namespace retape::cpu_backend::onednn
