#include <dren/apps/report/batch.h>

#include <cmath>
#include <numeric>

namespace dren {
namespace {

/// The test of two proportions, each of which was counted among so many points.
Share compared(int label, double training, double training_size, double added, double added_size) {
  const double pooled = (training * training_size + added * added_size) / (training_size + added_size);
  const double error = std::sqrt(pooled * (1 - pooled) * (1 / training_size + 1 / added_size));
  return {label, training, added, std::abs(added - training) > 3 * error};
}

}  // namespace

std::vector<Share> compare_shares(const Report& report) {
  std::vector<double> labels(report.classes.size()), predictions(report.classes.size());
  double added = 0, unknown = 0;
  for (const Report::Point& point : report.points) {
    if (point.split == Report::Split::added) {
      ++added;
      if (point.unknown) ++unknown;
      if (!point.unknown && point.prediction >= 0) ++predictions[point.prediction];
    } else if (point.label >= 0) {
      ++labels[point.label];
    }
  }
  const double trained = static_cast<double>(report.points.size()) - added;
  if (added == 0 || trained == 0) return {};

  std::vector<Share> shares;
  if (report.usual_unknown) {
    shares.push_back(compared(unknown_label, *report.usual_unknown, trained, unknown / added, added));
  }
  const double labelled = std::reduce(labels.begin(), labels.end());
  const double known = std::reduce(predictions.begin(), predictions.end());
  for (int label = 0; label < std::ssize(labels) && known > 0; ++label) {
    if (labels[label] == 0) continue;
    shares.push_back(compared(label, labels[label] / labelled, labelled, predictions[label] / known, known));
  }
  return shares;
}

std::map<std::string, Verdict> group_verdicts(const Report& report) {
  std::map<std::pair<std::string, int>, int64_t> tally;
  for (const Report::Point& point : report.points) {
    if (point.group.empty() || point.prediction < 0) continue;
    ++tally[{point.group, point.unknown ? unknown_label : point.prediction}];
  }
  std::map<std::string, Verdict> verdicts;
  for (const auto& [choice, votes] : tally) {
    Verdict& verdict = verdicts[choice.first];
    if (votes > verdict.votes) verdict = {choice.second, votes, verdict.size};
    verdict.size += votes;
  }
  return verdicts;
}

}  // namespace dren
