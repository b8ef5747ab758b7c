"""The Streamlit pages and Plotly charts. They display the assessment, and compute no figure of their own."""
