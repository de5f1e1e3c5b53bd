"""Plans as an outside optimizer would write them."""

from fus_ir.plan import Plan


def plan_of(dag, kernels, **fields):
    header = {"format": "fus.plan", "version": 1, "dag_hash": dag.hash}
    return Plan.model_validate(header | {"kernels": kernels} | fields)


def one_kernel(**fields):
    """A function from a DAG to the plan that fuses all of it."""
    return lambda dag: plan_of(dag, [{"calls": [call.id for call in dag.main.calls]} | fields])
