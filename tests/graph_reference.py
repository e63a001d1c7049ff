"""The plain breadth-first search that the retention tests compare with."""


def distances(edges, roots, without=None):
    found = {root: 1 for root in roots if root != without}
    queue = list(found)
    for node in queue:
        for target in edges[node]:
            if target not in found and target != without:
                found[target] = found[node] + 1
                queue.append(target)
    return found
