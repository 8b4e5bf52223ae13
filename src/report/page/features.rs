//! Implementations against ops, and against the features of each op.

use maud::{Markup, html};
use serde_json::Value;

use super::findings::anchor;
use super::state::State;
use crate::report::escape::plain;
use crate::report::{Checked, Report};
use crate::triage::Cause;
use crate::{Aspect, DType, Family, Feature, Op, OpSupport, Support};

/// One value of a feature, by its position among [`Feature::values`].
#[derive(Clone, Copy)]
struct Row {
    feature: Feature,
    value: usize,
}

/// A state, and for a failure the position of its finding.
type Cell = (State, Option<usize>);

/// One op in one implementation.
struct Column<'a> {
    op: &'a Op,
    checked: &'a Checked,
    /// The causes of its findings, new ones first.
    causes: Vec<(Cell, &'a Cause)>,
    is_asked_for: bool,
}

pub(super) fn section(report: &Report) -> Option<Markup> {
    let asked: Vec<&str> = report.options.ops.iter().flat_map(|name| Family::expand(name)).flatten().collect();
    let is_asked_for = |op: &Op| asked.is_empty() || asked.contains(&op.name());
    let is_reached = |op: &Op| report.impls.iter().any(|each| each.coverage.cases(op.name()) > 0);
    let is_supported = |op: &Op| report.impls.iter().any(|each| each.support.ops.contains_key(op.name()));
    let ops = Op::NAMES.iter().flat_map(|name| Op::named(name)).filter(|op| is_asked_for(op) || is_reached(op));
    let (ops, lacking): (Vec<Op>, Vec<Op>) = ops.partition(is_supported);
    let lacking: Vec<&str> = lacking.iter().map(Op::name).collect();
    (!ops.is_empty()).then(|| html! {
        p.quiet {
            "Open an op for its features. One has failed if a finding needs it, or if the op fails whatever its "
            "features are. It has passed if cases had it and no finding needs it."
        }
        div.scroll tabindex="0" {
            div.matrix style={ "--columns:" (report.impls.len()) } {
                div.row.names { span { "op" } @for each in &report.impls { span { (plain(&each.name)) } } }
                @for op in &ops { (op_rows(report, op, is_asked_for(op))) }
            }
        }
        @if !lacking.is_empty() { p { (State::Unsupported.badge_with("unsupported by all")) " " (lacking.join(", ")) } }
    })
}

fn op_rows(report: &Report, op: &Op, is_asked_for: bool) -> Markup {
    let columns: Vec<Column> = report.impls.iter().map(|each| Column::new(report, each, op, is_asked_for)).collect();
    let rows = rows(op, &columns);
    let missed = |column: &Column| rows.iter().filter(|&&row| column.cell(row).0 == State::NeverReached).count();
    html! {
        details {
            summary.row {
                code { (op.name()) }
                @for column in &columns {
                    @let state = column.whole().0;
                    span {
                        (state.badge())
                        @if state != State::NeverReached && missed(column) > 0 {
                            " " small { (missed(column)) " never reached" }
                        }
                    }
                }
            }
            @if rows.is_empty() { p.quiet { "No features were recorded." } } @else {
                table {
                    @for &row in &rows {
                        tr {
                            th title=(row.feature.phrase()) { (row.label()) }
                            @for (state, finding) in columns.iter().map(|column| column.cell(row)) {
                                td {
                                    @match finding {
                                        Some(at) => a href={ "#" (anchor(at)) } { (state.badge()) },
                                        None => (state.badge()),
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// The features that apply to the op. A keyword shows all its values, and a size or a rank those that were seen.
fn rows(op: &Op, columns: &[Column]) -> Vec<Row> {
    let reached = |row: Row| columns.iter().any(|column| column.reached(row));
    let values = |feature: Feature| (0..feature.values().len()).map(move |value| Row { feature, value });
    let is_shown = |&row: &Row| match row.feature {
        flag if flag.is_flag() && row.value == 0 => {
            columns.iter().flat_map(|column| &column.causes).any(|(_, cause)| row.is_needed_by(cause))
        }
        flag if flag.is_flag() => true,
        _ if reached(row) => true,
        Feature::DType => !matches!(op, Op::Dequantize(_)) && DType::ALL[row.value].is_float(),
        Feature::To => DType::ALL[row.value].is_float(),
        _ => op.attr_choices(row.feature.name()).contains(&row.json()),
    };
    let apply = Feature::ALL.iter().copied().filter(|&feature| values(feature).any(reached));
    apply.flat_map(values).filter(is_shown).collect()
}

impl Row {
    fn name(self) -> &'static str {
        self.feature.values()[self.value]
    }

    fn json(self) -> Value {
        if self.feature.is_flag() { self.value.into() } else { self.name().into() }
    }

    fn label(self) -> String {
        match (self.feature, self.value) {
            (flag, 0) if flag.is_flag() => format!("no {flag}"),
            (flag, _) if flag.is_flag() => flag.to_string(),
            (size, _) if size.aspect() == Aspect::Size => format!("{size} from {}", self.name()),
            (feature, _) => format!("{feature} = {}", self.name()),
        }
    }

    fn is_needed_by(self, cause: &Cause) -> bool {
        cause
            .conditions
            .iter()
            .any(|condition| condition.feature == self.feature && condition.values >> self.value & 1 == 1)
    }

    /// Whether the implementation rules this out for every op.
    fn is_outside(self, support: &Support) -> bool {
        let is_set = self.feature.is_flag() && self.value == 1;
        let is_under =
            |most: Option<usize>| most.is_some_and(|most| self.name().parse().is_ok_and(|least: usize| most < least));
        match self.feature {
            flag if is_set && support.without.contains(&flag) => true,
            Feature::DType | Feature::To if DType::ALL[self.value].is_float() => {
                !support.dtypes.contains(&DType::ALL[self.value])
            }
            Feature::DType => lacks(&support.integer_dtypes, DType::ALL[self.value]),
            Feature::IndexDType if matches!(DType::ALL[self.value], DType::I32 | DType::I64) => {
                lacks(&support.index_dtypes, DType::ALL[self.value])
            }
            Feature::Rank | Feature::IndexRank => lacks(&support.ranks, self.value),
            Feature::Length => is_under(support.max_len),
            Feature::Elements => is_under(support.max_elements),
            Feature::Backward | Feature::Untracked => is_set && !support.backward,
            Feature::Permuted => is_set && lacks_view(support, "permute"),
            Feature::Sliced => is_set && lacks_view(support, "slice"),
            Feature::Flipped => is_set && lacks_view(support, "flip"),
            Feature::Expanded => is_set && lacks_view(support, "expand"),
            Feature::Reshaped => is_set && lacks_view(support, "reshape"),
            Feature::Computed | Feature::Consumed => is_set && support.max_nodes == Some(1),
            _ => false,
        }
    }

    /// Whether the implementation rules this out for the op.
    fn is_outside_op(self, op: &Op, support: &OpSupport) -> bool {
        let (name, is_set) = (self.feature.name(), self.feature.is_flag() && self.value == 1);
        let is_ruled_out = match self.feature {
            flag if (if is_set { &support.without } else { &support.with }).contains(&flag) => true,
            Feature::DType => lacks(&support.dtypes, DType::ALL[self.value]),
            Feature::IndexDType => lacks(&support.index_dtypes, DType::ALL[self.value]),
            Feature::Rank => lacks(&support.ranks, self.value),
            Feature::IndexRank => lacks(&support.index_ranks, self.value),
            Feature::Backward | Feature::Untracked => is_set && support.backward == Some(false),
            _ if op.attr_choices(name).contains(&self.json()) => !support.allows(name, &self.json()),
            // The flag says that the attribute is other than its default.
            _ => {
                let is_default = |value: &Value| value.is_null() || op.attr(name).as_ref() == Some(value);
                is_set && support.attrs.get(name).is_some_and(|allowed| allowed.iter().all(is_default))
            }
        };
        is_ruled_out || (!support.any_of.is_empty() && support.any_of.iter().all(|each| self.is_outside_op(op, each)))
    }
}

fn lacks<T: PartialEq>(allowed: &Option<Vec<T>>, value: T) -> bool {
    allowed.as_ref().is_some_and(|allowed| !allowed.contains(&value))
}

fn lacks_view(support: &Support, op: &str) -> bool {
    support.max_nodes == Some(1) || !support.ops.contains_key(op)
}

impl<'a> Column<'a> {
    fn new(report: &'a Report, checked: &'a Checked, op: &'a Op, is_asked_for: bool) -> Self {
        let mut causes = Vec::new();
        for (at, finding) in report.findings.iter().enumerate().filter(|(_, each)| each.implementation == checked.name)
        {
            let state = if finding.known.is_some() { State::Known } else { State::Failed };
            let own = finding.causes.iter().map(|evidence| &evidence.signature).filter(|cause| cause.op == op.name());
            causes.extend(own.map(|cause| ((state, Some(at)), cause)));
        }
        causes.sort_by_key(|&(cell, _)| cell);
        Self { op, checked, causes, is_asked_for }
    }

    fn reached(&self, row: Row) -> bool {
        self.checked.coverage.reached(self.op.name(), row.feature, row.value)
    }

    fn whole(&self) -> Cell {
        let (name, checked) = (self.op.name(), self.checked);
        let state = match self.causes.first() {
            Some(&(cell, _)) => return cell,
            None if !checked.support.ops.contains_key(name) => State::Unsupported,
            None if checked.errors.contains_key(name) => State::Passed,
            None if checked.coverage.cases(name) == 0 => State::NeverReached,
            // Cases that were declined count as reached, and none that ended in this op passed.
            None if checked.unsupported > 0 && self.is_asked_for => State::Unsupported,
            None => State::Passed,
        };
        (state, None)
    }

    fn cell(&self, row: Row) -> Cell {
        let support = &self.checked.support;
        let Some(narrowed) = support.ops.get(self.op.name()).filter(|_| self.whole().0 != State::Unsupported) else {
            return (State::Unsupported, None);
        };
        if !self.reached(row) {
            let is_outside = row.is_outside(support) || row.is_outside_op(self.op, narrowed);
            return (if is_outside { State::Unsupported } else { State::NeverReached }, None);
        }
        let fails = |cause: &Cause| row.is_needed_by(cause) || (cause.conditions.is_empty() && cause.is_specific());
        self.causes.iter().find(|(_, cause)| fails(cause)).map_or((State::Passed, None), |&(cell, _)| cell)
    }
}
