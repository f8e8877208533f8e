"""Applying moves to the groups of a trace, recording them, and undoing them."""

import json
from dataclasses import asdict

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from .candidates import Candidates
from .moves import SAMPLE, Kind, Move, flat, own_dims

type Moves = dict[str, list[Move]]  # by the path of their group


def _holds_posterior_draws(name: str) -> bool:
    """The others hold other draws, or the record of the labels as they were sampled."""
    if name.startswith(("prior", "warmup", "raw_", "given_")) or name == "relabelling":
        return False
    return name == "log_prior" or not name.endswith("_prior")


def places_among(group: xr.Dataset, posterior: xr.Dataset) -> Array | None:
    """Where each of a group's draws is among the posterior's, if it holds them or some of them."""
    if set(SAMPLE) - set(group.dims):
        return None
    if all(group.sizes[dim] == posterior.sizes[dim] for dim in SAMPLE):
        return np.arange(posterior.sizes["chain"] * posterior.sizes["draw"])
    chains, draws = (posterior.get_index(d).get_indexer(group.get_index(d)) for d in SAMPLE)
    if min(chains.min(), draws.min()) < 0:
        return None
    return (chains[:, None] * posterior.sizes["draw"] + draws).ravel()


def groups_to_move(tree: xr.DataTree) -> dict[str, xr.Dataset]:
    posterior = tree["posterior"].to_dataset()
    groups = {n.path: n.to_dataset() for n in tree.subtree if _holds_posterior_draws(str(n.name))}
    return {
        path: group for path, group in groups.items() if places_among(group, posterior) is not None
    }


def _as_json(moves: Moves) -> str:
    return json.dumps({path: list(map(asdict, each)) for path, each in moves.items() if each})


def _from_json(text: str) -> Moves:
    return {
        path: [
            Move(
                m["name"], tuple(m["members"]), tuple(m["axes"]), Kind(m["kind"]), m["first_label"]
            )
            for m in moves
        ]
        for path, moves in json.loads(text).items()
    }


def _moved_groups(tree: xr.DataTree, moves: Moves, permutations: Array) -> dict[str, xr.Dataset]:
    groups = {node.path: node.to_dataset(inherit=False) for node in tree.subtree}
    posterior = tree["posterior"].to_dataset()
    for path, group in groups_to_move(tree).items():
        own = permutations[places_among(group, posterior)]
        moved: dict[str, xr.Variable] = {}
        for move in moves.get(path, ()):
            if set(move.variables) <= set(group):  # the user may have dropped some since
                moved |= move.applied_in(group, own)
        groups[path] = groups[path].assign(moved) if moved else groups[path]
    return groups


def relabelled(
    tree: xr.DataTree, moves: Moves, permutations: Array, dim: str, **attrs: str
) -> xr.DataTree:
    """A new tree, with a record from which `as_sampled` can undo the moves."""
    groups, posterior = _moved_groups(tree, moves, permutations), tree["posterior"]
    dims = (*SAMPLE, dim)
    by_chain = permutations.reshape(*(posterior.sizes[name] for name in SAMPLE), -1)
    coords = {name: posterior[name] for name in dims if name in posterior.coords}
    attrs["moves"] = _as_json(moves)
    groups["/relabelling"] = xr.Dataset({"permutation": (dims, by_chain)}, coords, attrs)
    return xr.DataTree.from_dict(groups)


def _implied_moves(tree: xr.DataTree, dim: str, n_components: int) -> Moves:
    """Of a record that names only its dimension, where mu_dim_0 stands for all automatic names."""
    moves = {}
    for path, group in groups_to_move(tree).items():
        automatic = [str(name) for name in group.dims if "_dim_" in str(name) and "_dim_" in dim]
        units = Candidates(group, n_components, [dim, *automatic]).units()
        moves[path] = [unit for unit in units if unit.axes and not unit.members]
    return moves


def as_sampled(tree: xr.DataTree) -> xr.DataTree:
    """With any earlier relabelling undone, and its record removed."""
    if "relabelling" not in tree.children:
        return tree
    record = tree["relabelling"].to_dataset()
    if (places := places_among(tree["posterior"].to_dataset(), record)) is None:
        raise InputError("The trace's relabelling group is of other draws. Remove that group.")
    done = flat(record["permutation"])[places]
    if "moves" in record.attrs:
        moves = _from_json(record.attrs["moves"])
    else:
        moves = _implied_moves(tree, own_dims(record["permutation"])[0], done.shape[1])
    groups = _moved_groups(tree, moves, np.argsort(done, axis=1))
    if "moves" not in record.attrs and "/raw_posterior" in groups:
        # `sample_mixture` moves variables of any dimensions, and keeps them as they were sampled.
        undone = {move.name for move in moves["/posterior"]}
        raw, posterior = groups["/raw_posterior"], groups["/posterior"]
        groups["/posterior"] = posterior.assign(
            {n: raw[n] for n in posterior if n in raw and n not in undone}
        )
    del groups["/relabelling"]
    return xr.DataTree.from_dict(groups)
