format: jb-book
root: book/index
parts:
  - caption: Foundations
    chapters:
      - file: book/foundations/bellman-operator
      - file: book/foundations/step-sizes
  - caption: Classical stochastic approximation
    chapters:
      - file: book/classical/pseudo-gradients
      - file: book/classical/pseudo-contractions
      - file: book/classical/td-and-q-learning
      - file: book/classical/linear-td
  - caption: Stability
    chapters:
      - file: book/stability/set-valued-maps
      - file: book/stability/inclusions
      - file: book/stability/lyapunov
      - file: book/stability/recipe
      - file: book/stability/projective
  - caption: Approximate value iteration
    chapters:
      - file: book/avi/error-bound
      - file: book/avi/limit-set
      - file: book/avi/p-norms
      - file: book/avi/sampling
      - file: book/avi/fitted
      - file: book/avi/neural
  - caption: Set-valued fixed points
    chapters:
      - file: book/fixed-points/theorem-5
      - file: book/fixed-points/abstract-dp
  - caption: Practice
    chapters:
      - file: book/practice/own-model
  - caption: Appendices
    chapters:
      - file: book/appendices/prerequisites
      - file: book/appendices/notation
      - file: book/appendices/dependencies
      - file: book/appendices/claims
      - file: book/appendices/errata
      - file: book/appendices/assignments
      - file: book/appendices/api
        sections:
          - file: book/appendices/api-classical
          - file: book/appendices/api-learning
          - file: book/appendices/api-stability
          - file: book/appendices/api-sampling
          - file: book/appendices/api-approximation
          - file: book/appendices/api-fixed-points
          - file: book/appendices/api-report
          - file: book/appendices/api-files
      - file: book/appendices/bibliography
