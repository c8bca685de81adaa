#pragma once

#include <istream>
#include <ostream>

namespace bench {

/// What one process reports of one workload, as a line of numbers in this order.
struct Measurement {
  double seconds = 0;  ///< of a run, the median
  double flops = 0;
  double check = 0;
  double tolerance = 0;
  double mean_seconds = 0;   ///< which, unlike the median, counts rare stalls
  double bytes = 0;          ///< resident at the peak, above those of the idle process
  double faults = 0;         ///< page faults a run, once warm
  double moved = 0;          ///< the bytes that a run must read and write, where they bound it
  double launches = 0;       ///< a run, on the simulator, where there are no times
  double ops = 0;            ///< that a run records, where the tape is what is measured
  double first_seconds = 0;  ///< of a compiled function's calls before the first that is replayed
};

inline std::ostream& operator<<(std::ostream& out, const Measurement& m) {
  out.precision(9);
  return out << m.seconds << ' ' << m.flops << ' ' << m.check << ' ' << m.tolerance << ' '
             << m.mean_seconds << ' ' << m.bytes << ' ' << m.faults << ' ' << m.moved << ' '
             << m.launches << ' ' << m.ops << ' ' << m.first_seconds;
}

inline std::istream& operator>>(std::istream& in, Measurement& m) {
  return in >> m.seconds >> m.flops >> m.check >> m.tolerance >> m.mean_seconds >> m.bytes >>
         m.faults >> m.moved >> m.launches >> m.ops >> m.first_seconds;
}

}  // namespace bench
