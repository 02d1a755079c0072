#include <dren/engine/node.h>
#include <dren/engine/ops/arithmetic.h>

#include <atomic>
#include <iomanip>
#include <utility>

namespace dren {
namespace {

thread_local bool recording = true;
std::atomic<uint64_t> tape_length = 0;

void accumulate(Tensor& total, const Tensor& term) { total = total.defined() ? total + term : term.detach(); }

}  // namespace

NoGrad::NoGrad() : was_recording_(std::exchange(recording, false)) {}
NoGrad::~NoGrad() { recording = was_recording_; }

Node::Node(const char* name, Shape shape, std::vector<Edge> edges)
    : name(name),
      shape(std::move(shape)),
      edges(std::move(edges)),
      position(tape_length++),
      is_parameter(this->edges.empty()) {}

// Each node owns its inputs, so a long chain would overflow the stack as it died. The first destructor on the stack
// therefore does the work of those that it sets off.
Node::~Node() {
  thread_local std::vector<Edge>* pending = nullptr;
  if (pending != nullptr) {
    for (Edge& edge : edges) pending->push_back(std::move(edge));
    return;
  }
  pending = &edges;
  while (!edges.empty()) {
    const Edge last = std::move(edges.back());
    edges.pop_back();
  }
  pending = nullptr;
}

Tensor Node::attach(const char* name, const Tensor& values, std::vector<Edge> edges) {
  require(values.defined() && values.element() == Element::number, name, ": only numbers can have a gradient");
  Tensor tensor = values;
  tensor.node_ = std::make_shared<Node>(name, values.shape(), std::move(edges));
  return tensor;
}

Tensor record(const char* name, const Tensor& output, std::vector<Dependence> dependences) {
  std::vector<Node::Edge> edges;
  for (auto& [input, derivative] : dependences) {
    if (recording && input.requires_grad()) edges.push_back({Node::of(input), std::move(derivative)});
  }
  return edges.empty() ? output.detach() : Node::attach(name, output, std::move(edges));
}

Tensor record_jointly(const char* name, const Tensor& output, const std::vector<Tensor>& inputs,
                      std::function<std::vector<Tensor>(const Tensor& dy)> derivatives) {
  struct Shared {
    decltype(derivatives) compute;
    std::vector<Tensor> gradients;
  };
  const auto shared = std::make_shared<Shared>(Shared{std::move(derivatives)});
  std::vector<Dependence> dependences;
  dependences.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    dependences.push_back({inputs[i], [shared, i](const Tensor& dy) {
                             if (shared->gradients.empty()) shared->gradients = shared->compute(dy);
                             return shared->gradients.at(i);
                           }});
  }
  return record(name, output, std::move(dependences));
}

Tensor Tensor::as_parameter() const { return Node::attach("parameter", *this, {}); }

Tensor Tensor::grad() const { return node_ ? node_->gradient : Tensor(); }

void Tensor::clear_grad() const {
  if (node_) node_->gradient = {};
}

void Tensor::backward() const {
  require(requires_grad(), "backward: the tensor was not computed from any parameter");
  require(count() == 1, "backward: shape ", shape_, " is not a single number");
  const NoGrad no_grad;

  // Walking the tape from its end reaches a node only after all its users, so its gradient is complete by then.
  struct Waiting {
    std::shared_ptr<Node> node;
    Tensor gradient;
  };
  std::map<uint64_t, Waiting, std::greater<>> waiting = {{node_->position, {node_, full(shape_, 1, *backend_)}}};
  while (!waiting.empty()) {
    const auto [node, dy] = std::move(waiting.extract(waiting.begin()).mapped());
    require(node->is_parameter || !node->edges.empty(), "backward: an earlier call has freed this graph");
    // A sum hands one array to both its inputs, and whoever scales a parameter's gradient must not scale another's.
    if (node->is_parameter) accumulate(node->gradient, dy.memory_.use_count() > 1 ? dy.clone() : dy);
    for (const auto& [input, derivative] : std::exchange(node->edges, {})) {
      const Tensor dx = derivative(dy);
      require(dx.defined() && dx.shape() == input->shape, node->name, ": a gradient has shape ", dx.shape(),
              " but its input has ", input->shape);
      accumulate(waiting.try_emplace(input->position, Waiting{input}).first->second.gradient, dx);
    }
  }
}

std::string to_graphviz(const Tensor& output, const NamedTensors& names) {
  require(output.requires_grad(), "to_graphviz: the tensor was not computed from any parameter");
  std::map<const Node*, std::string> labels;
  for (const auto& [name, tensor] : names) labels[Node::of(tensor).get()] = name;

  std::ostringstream dot;
  dot << "digraph {\n";
  std::vector<const Node*> nodes = {Node::of(output).get()};
  std::map<const Node*, size_t> numbers = {{nodes.front(), 0}};
  for (size_t number = 0; number < nodes.size(); ++number) {
    const Node* node = nodes[number];
    const std::string& label = labels.try_emplace(node, node->name).first->second;
    dot << "  " << number << " [label=" << std::quoted(text(label, ' ', node->shape))
        << (node->is_parameter ? ", shape=box" : "") << "];\n";
    for (const Node::Edge& edge : node->edges) {
      const auto [input, is_new] = numbers.try_emplace(edge.input.get(), nodes.size());
      if (is_new) nodes.push_back(edge.input.get());
      dot << "  " << input->second << " -> " << number << ";\n";
    }
  }
  dot << "}\n";
  return dot.str();
}

}  // namespace dren
